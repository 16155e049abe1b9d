from kayobe_kerbside.plugins.nodes import Stage as ActionModule

__all__ = ["ActionModule"]
