from kayobe_kerbside.plugins.validation import Targets as ActionModule

__all__ = ["ActionModule"]
