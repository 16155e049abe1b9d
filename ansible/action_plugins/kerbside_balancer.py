from kayobe_kerbside.plugins.network import Balancer as ActionModule

__all__ = ["ActionModule"]
