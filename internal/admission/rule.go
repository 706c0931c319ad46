package admission

type rule struct{}
