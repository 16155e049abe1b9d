from kayobe_kerbside.plugins.validation import Reach as ActionModule

__all__ = ["ActionModule"]
