package main

type field struct {
	name string
	// result is empty for a leaf.
	result string
	// argument takes a "size", a "text" or an "id".
	argument, takes string
}

var typename = field{name: "__typename"}

// fields is the part of the test graph that operations are drawn from.
var fields = map[string][]field{
	"Query": {
		{"products", "Product", "first", "size"}, {"product", "Product", "id", "id"},
		{"search", "SearchResult", "text", "text"}, {"shelf", "ProductConnection", "first", "size"},
		{"rate", "", "currency", "text"}, {name: "orders", result: "Order"},
	},
	"Mutation":          {{"reprice", "", "id", "id"}, {"placeOrder", "Order", "product", "id"}, {"login", "", "password", "text"}},
	"Product":           {{name: "id"}, {name: "name"}, {name: "price"}, {"related", "Product", "first", "size"}, typename},
	"Brand":             {{name: "name"}, {"products", "Product", "first", "size"}},
	"Named":             {{name: "name"}, typename},
	"SearchResult":      {typename},
	"Order":             {{name: "id"}, {name: "product", result: "Product"}},
	"ProductConnection": {{name: "total"}, {name: "nodes", result: "Product"}},
}

// overlapping lists the other type conditions that are valid inside a type.
var overlapping = map[string][]string{
	"SearchResult": {"Product", "Brand", "Named"},
	"Named":        {"Product", "Brand"},
	"Product":      {"Named"},
	"Brand":        {"Named"},
}

// gaps stand between tokens. A lexer that ends a comment in the wrong place sees other fields.
var gaps = []string{
	"\n", "\r", "\r\n", "\t", ",", " ,, ", "\uFEFF", "#\n", "# ended by a carriage return\r", "# \"\"\" \n", "# \" } {\r\n",
	"# \x00 a: __typename\n", "# \x0b\x0c b: __typename\n", "# \u2028 c: __typename \u0085 d: __typename\n", "# é 😀 \\\n",
}

// texts are string values. A lexer that ends one in the wrong place sees other fields.
var texts = []string{
	`""`, `"# not a comment"`, `"\") e: __typename #"`, `"\\"`, `"\u0022 \n \/"`, `"é 😀 } {"`, "\"\x01\x7f\t\uFEFF\"", "\"\nfirst\"",
	`""""""`, `"""a "b" ""c"" d"""`, `""""quoted" """`, `"""\""") f: __typename """`, `"""\\""" g """`, `"""\" \"" \u12 """`,
	`"""\""""""`, "\"\"\"\n  # lines\r\n  \x00 }\r\"\"\"",
}

// aliases look like keywords.
var aliases = []string{"query", "fragment", "on", "true", "null", "mutation", "_"}
