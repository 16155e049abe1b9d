from kayobe_kerbside.plugins.nodes import Database as ActionModule

__all__ = ["ActionModule"]
