from kayobe_kerbside.plugins.failure import Rescue as ActionModule

__all__ = ["ActionModule"]
