from kayobe_kerbside.plugins.maintenance import Drain as ActionModule

__all__ = ["ActionModule"]
