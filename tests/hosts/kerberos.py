"""A Kerberos realm whose KDC runs on one of the test hosts."""

from tests.hosts.network import ADDRESSES

REALM = "MLOOP.TEST"
SERVICES = ("hdfs", "yarn", "mapred", "HTTP")

_CLIENTS = """[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
{realm} = {{
  kdc = {host}
}}
"""
_SERVER = """[realms]
{realm} = {{
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
"""


class Realm:
    def __init__(self, hosts, host, folder, users):
        """Make a principal for each user, and for each service on each host. One keytab holds them all."""
        self.keytab, self._hosts, self._host, self._folder = folder / "keytab", hosts, host, folder
        self.config = folder / "krb5.conf"
        self.config.write_text(_CLIENTS.format(realm=REALM, host=host))
        (folder / "kdc.conf").write_text(_SERVER.format(realm=REALM, folder=folder))
        principals = [*users, *(f"{service}/{name}" for service in SERVICES for name in ADDRESSES)]
        orders = "".join(f"addprinc -randkey {name}\nktadd -k {self.keytab} {name}\n" for name in principals)
        self._run("kdb5_util", "create", "-s", "-P", "unimportant")
        self._run("kadmin.local", input=orders)
        self._run("krb5kdc")

    def _run(self, *command, **how):
        files = (f"KRB5_CONFIG={self.config}", f"KRB5_KDC_PROFILE={self._folder}/kdc.conf")
        self._hosts.run(self._host, "env", *files, *command, **how)

    def ticket(self, principal):
        """Log in, and return the variables that lead to the ticket."""
        cache = f"FILE:{self._folder}/ticket-{principal.partition('/')[0]}"
        self._run("kinit", "-k", "-t", self.keytab, "-c", cache, principal)
        return {"KRB5_CONFIG": str(self.config), "KRB5CCNAME": cache}
