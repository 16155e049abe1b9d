from kayobe_kerbside.plugins.identity import Account as ActionModule

__all__ = ["ActionModule"]
