# Erlang's busy waiting would take a core from the rest of the lab.
export HOME=/var/lib/rabbitmq RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none'
mkdir -p $HOME /var/log/rabbitmq
echo 'loopback_users = none' >/etc/rabbitmq/rabbitmq.conf
exec /usr/lib/rabbitmq/bin/rabbitmq-server
