from kayobe_kerbside.plugins.stored import Secrets as ActionModule

__all__ = ["ActionModule"]
