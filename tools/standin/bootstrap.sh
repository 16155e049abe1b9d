# Creates the schemas, the service account and the catalog.
set -eu
PATH=/opt/openstack/bin:$PATH
direct=198.51.100.10 internal=198.51.100.2 public=cloud.example.test

(
    nova-manage --config-file /etc/lab/nova.conf api_db sync
    nova-manage --config-file /etc/lab/nova.conf cell_v2 map_cell0
    nova-manage --config-file /etc/lab/nova.conf cell_v2 create_cell --name cell1
    nova-manage --config-file /etc/lab/nova.conf db sync
    mariadb nova_api -e "INSERT INTO host_mappings (cell_id, host) SELECT id, host FROM cell_mappings,
        (SELECT 'compute0' AS host UNION SELECT 'compute1') AS hosts WHERE name = 'cell1'"
    placement-manage --config-file /etc/lab/placement.conf db sync
    glance-manage --config-file /etc/lab/glance-api.conf db sync
) &
others=$!
neutron-db-manage --config-file /etc/lab/neutron.conf upgrade heads
keystone-manage --config-file /etc/lab/keystone.conf db_sync
keystone-manage --config-file /etc/lab/keystone.conf bootstrap --bootstrap-password lab-password \
    --bootstrap-region-id RegionOne --bootstrap-admin-url http://$direct:5000 \
    --bootstrap-internal-url http://$internal:5000 --bootstrap-public-url http://$public:5000
keystone-manage --config-file /etc/lab/keystone.conf bootstrap --bootstrap-password lab-password \
    --bootstrap-username nova --bootstrap-project-name service
wait $others

# Services reach each other through the admin endpoints, so that only users depend on HAProxy.
for named in nova=compute:8774/v2.1 placement=placement:8780 glance=image:9292 neutron=network:9696; do
    name=${named%=*} service=${named#*=}
    type=${service%%:*} port=${service#*:} id=$(echo "$service" | md5sum | cut -c-32)
    mariadb keystone -e "
        INSERT INTO service VALUES ('$id', '$type', 1, '{\"name\": \"$name\"}');
        INSERT INTO endpoint (id, interface, service_id, url, extra, enabled, region_id) VALUES
            ('$type-a', 'admin', '$id', 'http://$direct:$port', '{}', 1, 'RegionOne'),
            ('$type-i', 'internal', '$id', 'http://$internal:$port', '{}', 1, 'RegionOne'),
            ('$type-p', 'public', '$id', 'http://$public:$port', '{}', 1, 'RegionOne')"
done
mariadb keystone -e "INSERT INTO assignment (type, actor_id, target_id, role_id, inherited)
    SELECT 'UserProject', user_id, project.id, role.id, 0 FROM local_user, project, role
    WHERE local_user.name = 'nova' AND project.name = 'service' AND role.name = 'service'"
