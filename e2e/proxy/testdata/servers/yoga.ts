// Serves the test graph with Yoga's default settings, for the benchmark. Its data is ready in memory.
// Usage: node build/yoga.js none|armor PORT SCHEMA_FILE

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { EnvelopArmorPlugin } from "@escape.tech/graphql-armor";
import { buildSchema } from "graphql";
import { createYoga } from "graphql-yoga";

const [plugins, port, schemaFile] = process.argv.slice(2);
const products = Array.from({ length: 10 }, (_, i) => ({ id: String(i), name: `Product ${String(i)}`, price: i, related: firstProducts }));

function firstProducts({ first }: { first: number }): unknown[] {
  return products.slice(0, first);
}

const schema = buildSchema(readFileSync(schemaFile, "utf8"));
const root = schema.getQueryType()?.getFields().products;
if (root) root.resolve = (_, args: { first: number }) => firstProducts(args);

const yoga = createYoga({ schema, plugins: plugins === "armor" ? [EnvelopArmorPlugin()] : [] });
createServer((request, response) => void yoga(request, response)).listen(Number(port), "127.0.0.1");
