from kayobe_kerbside.plugins.nodes import ImageFits as ActionModule

__all__ = ["ActionModule"]
