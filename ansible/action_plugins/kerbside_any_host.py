from kayobe_kerbside.plugins.failure import AnyHost as ActionModule

__all__ = ["ActionModule"]
