from kayobe_kerbside.plugins.nodes import DatabaseStep as ActionModule

__all__ = ["ActionModule"]
