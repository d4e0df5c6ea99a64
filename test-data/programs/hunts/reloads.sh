#!/usr/bin/env bash
# No leak: nginx replaces its workers every two seconds. What a new worker allocates as it starts is
# not growth. Run it with bash in an empty folder, and hunt that pid. (The master may lose about 100
# B at each reload.)
cat >nginx.conf <<X
daemon off; user root; worker_processes 2; pid $PWD/nginx.pid; error_log $PWD/error.log crit;
events { worker_connections 8192; }
http { access_log off; server { listen unix:$PWD/nginx.sock; return 200; } }
X
(while sleep 2 && kill -HUP $$; do :; done) &
exec nginx -e "$PWD/error.log" -c "$PWD/nginx.conf"
