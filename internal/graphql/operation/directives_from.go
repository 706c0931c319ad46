package operation

// TakeDirectives gives a schema that was introspected what introspection hides, from one that has it: the weights,
// the sizes of lists, @requires and the subgraphs. It must be called before the schema is used.
func (s *Schema) TakeDirectives(from *Schema) {
	s.subgraphs, s.interfaceObjects = from.subgraphs, nil
	for _, known := range from.interfaceObjects {
		if t := s.types[known.name]; t != nil {
			s.interfaceObjects = append(s.interfaceObjects, t)
		}
	}
	for name, t := range s.types {
		known := from.types[name]
		if known == nil {
			continue
		}
		t.weight, t.keys = known.weight, known.keys
		t.inputs.takeWeights(known.inputs)
		for name, field := range t.fields {
			if known := known.fields[name]; known != nil {
				field.weight, field.listSizes, field.requires = known.weight, known.listSizes, known.requires
				field.home, field.ofInterfaceObject = known.home, known.ofInterfaceObject
				field.arguments.takeWeights(known.arguments)
			}
		}
	}
	s.markWeightedInputs()
}

func (d inputDefinitions) takeWeights(from inputDefinitions) {
	for name, input := range d {
		input.weight = from.find(name).weight
	}
}
