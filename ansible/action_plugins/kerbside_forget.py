from kayobe_kerbside.plugins.removal import Forget as ActionModule

__all__ = ["ActionModule"]
