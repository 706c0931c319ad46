//! Makes up the answer to a subgraph's operation from the supergraph's types.

use anyhow::{Context, Result, anyhow};
use apollo_compiler::Schema;
use apollo_compiler::ast::{self, Definition, Document, Field, Selection, Type};
use apollo_compiler::schema::ExtendedType;
use serde_json::{Map, Value, json};

const UNSLICED_LIST: i64 = 2;
const LONGEST_LIST: i64 = 10;

struct Resolver<'a> {
    schema: &'a Schema,
    document: &'a Document,
    variables: Map<String, Value>,
}

/// An object of the graph: its type, and its place in its list, which is also its id.
#[derive(Clone, Copy)]
struct Object<'a> {
    type_name: &'a str,
    index: i64,
}

/// The `data` for a GraphQL request.
pub fn resolve(schema: &Schema, request: &Value) -> Result<Value> {
    let text = request["query"].as_str().context("no query")?;
    let document = Document::parse(text, "fetch").map_err(|e| anyhow!("{}", e.errors))?;
    let mut definitions = document.definitions.iter();
    let operation = definitions.find_map(Definition::as_operation_definition);
    let operation = operation.context("no operation")?;

    let mut variables = request["variables"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for variable in &operation.variables {
        if let Some(default) = &variable.default_value {
            let name = variable.name.as_str();
            variables.entry(name).or_insert(literal(default));
        }
    }
    let resolver = Resolver {
        schema,
        document: &document,
        variables,
    };
    let root = Object {
        type_name: &operation.operation_type.default_type_name(),
        index: 0,
    };
    Ok(resolver.select(root, &operation.selection_set).into())
}

fn literal(value: &ast::Value) -> Value {
    serde_json::from_str(&value.to_string()).unwrap_or_default()
}

impl Resolver<'_> {
    fn select(&self, object: Object, selections: &[Selection]) -> Map<String, Value> {
        let mut result = Map::new();
        for selection in selections {
            let (condition, inner) = match selection {
                Selection::Field(field) => {
                    let key = field.alias.as_ref().unwrap_or(&field.name);
                    result.insert(key.to_string(), self.field(object, field));
                    continue;
                }
                Selection::InlineFragment(f) => (f.type_condition.as_ref(), &f.selection_set),
                Selection::FragmentSpread(spread) => {
                    let definitions = self.document.definitions.iter();
                    let fragment = definitions
                        .filter_map(Definition::as_fragment_definition)
                        .find(|fragment| fragment.name == spread.fragment_name)
                        .expect("the router defines the fragments that it spreads");
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
            };
            if condition.is_none_or(|name| self.is_a(object.type_name, name)) {
                result.extend(self.select(object, inner));
            }
        }
        result
    }

    fn is_a(&self, concrete: &str, name: &str) -> bool {
        concrete == name || self.schema.is_subtype(name, concrete)
    }

    fn field(&self, parent: Object, field: &Field) -> Value {
        match field.name.as_str() {
            "__typename" => json!(parent.type_name),
            "_entities" => self.entities(field),
            name => {
                let definition = self.schema.type_field(parent.type_name, name);
                definition.map_or(Value::Null, |d| self.value(&d.ty, field, parent.index))
            }
        }
    }

    fn entities(&self, field: &Field) -> Value {
        let representations = self.argument(field, "representations");
        let representations = representations.as_array().into_iter().flatten();
        let entities = representations.zip(0..).map(|(entity, index)| {
            let type_name = entity["__typename"].as_str().unwrap_or_default();
            self.select(Object { type_name, index }, &field.selection_set)
        });
        entities.collect()
    }

    fn value(&self, ty: &Type, field: &Field, index: i64) -> Value {
        if ty.is_list() {
            let asked = self.argument(field, "first").as_i64();
            let items = 0..asked.unwrap_or(UNSLICED_LIST).min(LONGEST_LIST);
            return items
                .map(|i| self.value(ty.item_type(), field, i))
                .collect();
        }
        match ty.inner_named_type().as_str() {
            "ID" => json!(index.to_string()),
            "Int" | "Float" => json!(1),
            "String" => json!(field.name.as_str()),
            name => self.concrete_type(name).map_or(Value::Null, |type_name| {
                let object = Object { type_name, index };
                self.select(object, &field.selection_set).into()
            }),
        }
    }

    fn concrete_type(&self, name: &str) -> Option<&str> {
        let objects = self
            .schema
            .types
            .values()
            .filter_map(ExtendedType::as_object);
        let mut names = objects.map(|object| object.name.as_str());
        names.find(|concrete| self.is_a(concrete, name))
    }

    fn argument(&self, field: &Field, name: &str) -> Value {
        let argument = field.arguments.iter().find(|a| a.name == name);
        match argument.map(|argument| argument.value.as_ref()) {
            Some(ast::Value::Variable(name)) => json!(self.variables.get(name.as_str())),
            Some(value) => literal(value),
            None => Value::Null,
        }
    }
}
