from kayobe_kerbside.plugins.stored import Certificates as ActionModule

__all__ = ["ActionModule"]
