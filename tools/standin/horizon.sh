# Horizon on the settings that Kolla generated, with its static files as Kolla's uWSGI serves them.
venv=/opt/horizon/$(cat /var/lib/lab/horizon 2>/dev/null || echo newest)
cp -rn "$venv"/lib/*/site-packages/openstack_dashboard/conf/* /etc/openstack-dashboard
exec "$venv/bin/gunicorn" --bind "$(hostname -i):8080" --threads 4 --pythonpath /opt/standin dashboard
