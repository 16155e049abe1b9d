from kayobe_kerbside.plugins.network import Firewall as ActionModule

__all__ = ["ActionModule"]
