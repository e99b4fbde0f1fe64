using Workerd = import "/workerd/workerd.capnp";

# The command line gives the socket's and the model's address, and the storage's directory.
const config :Workerd.Config = (
  sockets = [(name = "http", service = "chat")],
  services = [
    (name = "chat", worker = .chat),
    (name = "storage", disk = (writable = true)),
    (name = "model", external = (http = ())),
    (name = "internet", network = (allow = [])),
  ],
);

const chat :Workerd.Worker = (
  compatibilityDate = "2027-01-01",
  modules = [(name = "service.mjs", esModule = embed "service.mjs")],
  durableObjectNamespaces = [(className = "Chat", uniqueKey = "chat", enableSql = true)],
  durableObjectStorage = (localDisk = "storage"),
  bindings = [(name = "CHATS", durableObjectNamespace = "Chat"), (name = "MODEL", service = "model")],
);
