from kayobe_kerbside.plugins.removal import FindDatabase as ActionModule

__all__ = ["ActionModule"]
