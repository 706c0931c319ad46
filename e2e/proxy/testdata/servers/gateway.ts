// Serves a supergraph with Hive Gateway on loopback, and sends the fetches of legacy_pricing through a sidecar.
// Usage: node build/gateway.js PORT SUPERGRAPH_FILE PRICING_URL

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createGatewayRuntime } from "@graphql-hive/gateway-runtime";

const [port, supergraph, pricingURL] = process.argv.slice(2);

const gateway = createGatewayRuntime({
  supergraph: readFileSync(supergraph, "utf8"),
  logging: false,
  transportEntries: { legacy_pricing: { location: pricingURL } },
  propagateHeaders: {
    fromClientToSubgraphs: ({ request, subgraphName }) =>
      subgraphName === "legacy_pricing" ? { "graphquota-request": request.headers.get("graphquota-request") } : {},
  },
});

const server = createServer((request, response) => void gateway(request, response));
// On a busy machine, the default of five seconds can pass while a request is on its way.
server.keepAliveTimeout = 60_000;
server.listen(Number(port), "127.0.0.1", () => {
  console.log("listening");
});
