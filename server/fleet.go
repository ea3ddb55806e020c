package server

// fleet counts the gateways that are alive.
type fleet struct{}

func fleetCommands() []*entry { return nil }
