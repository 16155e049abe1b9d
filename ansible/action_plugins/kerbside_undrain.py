from kayobe_kerbside.plugins.maintenance import Undrain as ActionModule

__all__ = ["ActionModule"]
