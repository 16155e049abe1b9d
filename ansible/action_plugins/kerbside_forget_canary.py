from kayobe_kerbside.plugins.identity import ForgetCanary as ActionModule

__all__ = ["ActionModule"]
