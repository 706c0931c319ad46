// Sends one query with Apollo Client's default settings, and prints as JSON what an app would be given.
// Usage: node build/query.js URL QUERY

import { ApolloClient, CombinedGraphQLErrors, HttpLink, InMemoryCache, gql } from "@apollo/client";

interface Outcome {
  data?: unknown;
  // The extensions of the first GraphQL error.
  extensions?: Readonly<Record<string, unknown>>;
  // Any other failure, in which an app cannot see the errors of the response.
  failure?: string;
}

async function send(uri: string, query: string): Promise<Outcome> {
  const client = new ApolloClient({ link: new HttpLink({ uri }), cache: new InMemoryCache() });
  try {
    const { data } = await client.query({ query: gql(query) });
    return { data };
  } catch (error) {
    return CombinedGraphQLErrors.is(error) ? { extensions: error.errors[0].extensions } : { failure: String(error) };
  }
}

const [uri, query] = process.argv.slice(2);
console.log(JSON.stringify(await send(uri, query)));
