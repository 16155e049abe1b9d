from kayobe_kerbside.plugins.nodes import Node as ActionModule

__all__ = ["ActionModule"]
