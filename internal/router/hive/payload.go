package hive

import (
	"errors"
	"fmt"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/router"
)

// KeyAdmitted is set in the context of each request that graphql.request lets go on. It is how
// graphql.analysis tells that request from an operation on a WebSocket. It cannot be a header, since a
// client on a WebSocket chooses every header.
const KeyAdmitted = "graphquota::admitted"

// payload is one stage call. Its values point into the call's bytes, and are nil where absent.
type payload struct {
	stage                                 Stage
	id, method, headers, body, statusCode jsonscan.Value
	context                               jsonscan.Index
	hasContext                            bool
}

// decode reads a call, or if it is not whole only its stage and its context.
func (p *payload) decode(data []byte, whole bool) error {
	if !whole {
		// The context says whether graphql.request has charged the request already.
		_, entries := router.SenderOf(data)
		p.stage, p.context = stageNamed(router.StageOf(data)), entries.Index()
		return nil
	}
	var version, stage jsonscan.Value
	s := jsonscan.Scan(data)
	for key := range s.Members() {
		switch string(key) {
		case "version":
			version = s.Value()
		case "stage":
			stage = s.Value()
		case "id":
			p.id = s.Value()
		case "method":
			p.method = s.Value()
		case "headers":
			p.headers = s.Value()
		case "body":
			p.body = s.Value()
		case "status_code":
			p.statusCode = s.Value()
		case "context":
			p.decodeContext(&s)
		}
	}
	if err := s.End(); err != nil {
		return fmt.Errorf("the body is not a JSON object: %w", err)
	}
	if string(version) != "1" {
		return errors.New(`"version" must be 1, the only version of the coprocessor protocol`)
	}
	p.stage = stageNamed(stage.Bytes())
	return nil
}

func (p *payload) decodeContext(s *jsonscan.Scanner) {
	if p.hasContext = s.Kind() == jsonscan.Object; p.hasContext {
		for key := range s.Members() {
			p.context = append(p.context, jsonscan.Member{Key: key, Value: s.Value()})
		}
	}
}

func (p *payload) methodIs(name string) bool { return string(p.method.Bytes()) == name }

func (p *payload) wasAdmitted() bool { return p.context.Get(KeyAdmitted).True() }
