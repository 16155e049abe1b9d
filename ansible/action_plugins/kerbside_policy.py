from kayobe_kerbside.plugins.removal import Policy as ActionModule

__all__ = ["ActionModule"]
