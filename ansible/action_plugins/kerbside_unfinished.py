from kayobe_kerbside.plugins.failure import Unfinished as ActionModule

__all__ = ["ActionModule"]
