from kayobe_kerbside.plugins.nodes import Sources as ActionModule

__all__ = ["ActionModule"]
