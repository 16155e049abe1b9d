from kayobe_kerbside.plugins.validation import Validate as ActionModule

__all__ = ["ActionModule"]
