from kayobe_kerbside.plugins.pools import PoolsStep as ActionModule

__all__ = ["ActionModule"]
