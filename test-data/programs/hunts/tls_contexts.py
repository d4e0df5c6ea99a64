# A leak of several MiB/s, nearly all of it inside OpenSSL: `Client.all` keeps every client, and its
# constructor loads the system's certificates for each. The rate is the untraced one, and the entry
# names SSL_CTX_set_default_verify_paths.
import ssl
import time


class Client:
    all = []

    def __init__(self):
        self.all.append(self)
        self.context = ssl.create_default_context()


while True:
    Client()
    time.sleep(0.1)
