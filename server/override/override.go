// Package override keeps the limits that operators have set in place of a rule's.
package override

// Set is the overrides in force.
type Set struct{}
