from kayobe_kerbside.plugins.identity import Groups as ActionModule

__all__ = ["ActionModule"]
