from kayobe_kerbside.plugins.vip import Vip as ActionModule

__all__ = ["ActionModule"]
