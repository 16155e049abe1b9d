from kayobe_kerbside.plugins.network import FirewallTable as ActionModule

__all__ = ["ActionModule"]
