"""Runs a command whose DATABASE_URL leads over TLS to the server of tools/with-postgres.sh.

PostgreSQL itself sends records of 8 KB. This relay fills them to 16 KB, as poolers and hosted databases do.
Usage: tls_relay.py CERTIFICATE KEY COMMAND...
"""

import os
import select
import socket
import ssl
import subprocess
import sys
import threading

SSL_REQUEST_BYTES = 8
QUIET_SECONDS = 0.02


def gather(server):
    answer = b""
    while select.select([server], [], [], QUIET_SECONDS)[0] and (more := server.recv(1 << 16)):
        answer += more
    return answer


def relay(plain, context):
    plain.recv(SSL_REQUEST_BYTES)
    plain.sendall(b"S")
    with context.wrap_socket(plain, server_side=True) as client, socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{os.environ['PGHOST']}/.s.PGSQL.{os.environ['PGPORT']}")
        while True:
            has_request = client in select.select([client, server], [], [])[0]
            data = client.recv(1 << 16) if has_request else gather(server)
            if not data:
                return
            (server if has_request else client).sendall(data)


def serve(listener, context):
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0], context), daemon=True).start()


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener, context), daemon=True).start()
    url = f"postgresql://postgres@127.0.0.1:{listener.getsockname()[1]}/postgres?sslmode=require&gssencmode=disable"
    return subprocess.run(sys.argv[3:], env={**os.environ, "DATABASE_URL": url}, check=False).returncode


sys.exit(main())
