// Preloaded into Node. Every connection that it makes, fetch's and TLS's too, goes through this.
require("node:net").Socket.prototype.connect = () => {
  process.stderr.write("it tried to reach the network\n");
  process.exit(70);
};
