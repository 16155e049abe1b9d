from kayobe_kerbside.plugins.turn import Node as ActionModule

__all__ = ["ActionModule"]
