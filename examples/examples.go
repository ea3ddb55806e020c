// Package examples lets the binary carry the example policy. It imports nothing from Sluice.
package examples

import _ "embed"

// Policy is the text of policy.yaml.
//
//go:embed policy.yaml
var Policy []byte
