"""The lab's other cloud: Kolla's own images, deployed by Kolla's own playbook."""
