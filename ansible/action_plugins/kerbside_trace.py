from kayobe_kerbside.plugins.trace import Follow as ActionModule

__all__ = ["ActionModule"]
