from kayobe_kerbside.plugins.pools import Pools as ActionModule

__all__ = ["ActionModule"]
