// The test graph as one executable schema, with the made-up data that docs/reference/scenarios.md describes.
// A request that names a URL for subgraphs fetches from them first, as a gateway would.

import type { IncomingHttpHeaders } from "node:http";
import { setImmediate, setTimeout } from "node:timers/promises";
import {
  type GraphQLField, type GraphQLObjectType, type GraphQLOutputType, type GraphQLResolveInfo, type GraphQLSchema,
  GraphQLError, Kind, buildSchema, getNullableType, isAbstractType, isListType, isObjectType, responsePathAsArray,
} from "graphql";

const unslicedList = 2;
const longestList = 10;

/** An object of a response. Its index is its place in the nearest list, and its subgraph the one that brought it. */
interface Item {
  __typename: string;
  index: number;
  subgraph?: string;
  id?: string;
}

interface Arguments {
  first?: number | null;
  // Yoga gives a file, and graphql-upload a promise of one.
  file?: File | { promise: Promise<{ filename: string; createReadStream(): AsyncIterable<Buffer> }> };
}

/** The fetches of one operation. There is one for each path and subgraph. */
class Fetches {
  private readonly started = new Map<string, { entities: Set<Item>; done: Promise<void> }>();

  constructor(private readonly headers: IncomingHttpHeaders) {}

  join(subgraph: string, path: string, entity?: Item): Promise<void> {
    const key = `${subgraph} ${path}`;
    const entities = this.started.get(key)?.entities ?? new Set<Item>();
    const done = this.started.get(key)?.done ?? this.send(subgraph, entities);
    this.started.set(key, { entities, done });
    if (entity) entities.add(entity);
    return done;
  }

  private async send(subgraph: string, entities: Set<Item>): Promise<void> {
    const { "x-test-subgraphs": url, "x-test-failing": failing } = this.headers;
    if (typeof url !== "string") return;
    await setImmediate(); // The other entities of the list join meanwhile.
    const headers = new Headers({ "content-type": "application/json" });
    for (const name of ["graphquota-request", "x-test-request"]) headers.set(name, String(this.headers[name]));
    const body = entities.size > 0 ? { query: "{_entities}", variables: { representations: [...entities] } } : { query: "{root}" };
    const response = await fetch(url + subgraph, { method: "POST", headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok || failing?.includes(`${subgraph}=`)) throw new GraphQLError(`${subgraph} answered ${text}`);
  }
}

export interface Context {
  headers: IncomingHttpHeaders;
}

// The operations of a batch may share a context, but each has its own variables.
const fetchesByVariables = new WeakMap<object, Fetches>();

function fetchesOf({ headers }: Context, { variableValues }: GraphQLResolveInfo): Fetches {
  const fetches = fetchesByVariables.get(variableValues) ?? new Fetches(headers);
  fetchesByVariables.set(variableValues, fetches);
  return fetches;
}

let productsAskedFor = 0;

/** Returns the sum of the sizes with which Query.products has run, and starts it again. */
export function takeProductsAskedFor(): number {
  const sum = productsAskedFor;
  productsAskedFor = 0;
  return sum;
}

/** Lists the subgraphs that can resolve a field, as the supergraph's join directives say. */
function owners(type: GraphQLObjectType, field: GraphQLField<unknown, unknown>): string[] {
  const [ofField, ofType] = [field.astNode, type.astNode].map((node) =>
    (node?.directives ?? [])
      .filter(({ name }) => name.value === "join__field" || name.value === "join__type")
      .flatMap((directive) => directive.arguments ?? [])
      .flatMap(({ value }) => (value.kind === Kind.ENUM ? [value.value.toLowerCase()] : [])),
  );
  return ofField.length > 0 ? ofField : ofType;
}

function madeUp(output: GraphQLOutputType, info: GraphQLResolveInfo, args: Arguments, index: number, subgraph: string): unknown {
  const type = getNullableType(output);
  if (isListType(type)) {
    const sliced = info.fieldNodes[0].arguments?.some(({ name }) => name.value === "first");
    const length = sliced ? Math.min(args.first ?? unslicedList, longestList) : unslicedList;
    return Array.from({ length }, (_, i) => madeUp(type.ofType, info, args, i, subgraph));
  }
  if (isAbstractType(type) || isObjectType(type)) {
    const names = isAbstractType(type) ? info.schema.getPossibleTypes(type).map(({ name }) => name) : [type.name];
    return { __typename: names.sort()[0], index, subgraph } satisfies Item;
  }
  return { ID: String(index), Int: 1, Float: 1 }[type.name] ?? info.fieldName;
}

async function describe(file: NonNullable<Arguments["file"]>): Promise<string> {
  if (!("promise" in file)) return `${file.name} has ${String((await file.arrayBuffer()).byteLength)} bytes`;
  const upload = await file.promise;
  let size = 0;
  for await (const chunk of upload.createReadStream()) size += chunk.length;
  return `${upload.filename} has ${String(size)} bytes`;
}

async function* twoOrders(): AsyncGenerator<Item> {
  for (const index of [0, 1]) yield { __typename: "Order", index, subgraph: "orders" };
  await setTimeout(600_000); // The subscription stays open.
}

export function buildGraph(supergraph: string): GraphQLSchema {
  const schema = buildSchema(supergraph);
  for (const type of Object.values(schema.getTypeMap()).filter(isObjectType)) {
    for (const field of type.name.startsWith("__") ? [] : Object.values(type.getFields())) {
      const subgraphs = owners(type, field);
      if (type.name === "Subscription") {
        field.subscribe = twoOrders;
        field.resolve = (order: Item) => order;
        continue;
      }
      field.resolve = async (parent: Item | undefined, args: Arguments, context: Context, info) => {
        if (type.name === "Query" && field.name === "products") productsAskedFor += args.first ?? 0;
        const subgraph = subgraphs.find((name) => name === parent?.subgraph) ?? subgraphs[0];
        if (subgraph !== parent?.subgraph) {
          const path = responsePathAsArray(info.path.prev).filter((key) => typeof key === "string");
          await fetchesOf(context, info).join(subgraph, path.join("."), parent);
        }
        if (args.file) return { __typename: "Order", index: 0, subgraph, id: await describe(args.file) } satisfies Item;
        return (field.name === "id" ? parent?.id : undefined) ?? madeUp(field.type, info, args, parent?.index ?? 0, subgraph);
      };
    }
  }
  return schema;
}
