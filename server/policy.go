package server

import (
	"strconv"

	"github.com/sluice/sluice/server/command"
)

// policyInForce is RL.POLICY. Gateways poll it, so the text is left out when
// they have it.
func policyInForce(x *executor) error {
	args := x.call.Args
	switch {
	case len(args) > 2:
		return command.ErrArity("rl.policy")
	case x.server.Policy == nil:
		return errNoPolicy
	}
	current := x.server.Policy.Current()
	x.out.Array(2)
	x.out.BulkString(current.Hash())
	if len(args) == 2 && string(args[1]) == current.Hash() {
		x.out.Null()
	} else {
		x.out.BulkString(current.Text())
	}
	return nil
}

func (s *Server) policyInfo() []field {
	if s.Policy == nil {
		return nil
	}
	current, stats := s.Policy.Current(), s.Policy.Stats()
	fields := []field{
		{"policy_hash", current.Hash()},
		number("policy_rules", len(current.Rules())),
		number("policy_loaded_at", stats.LoadedAt.Unix()),
		number("policy_reloads", stats.Reloads),
		number("policy_reload_failures", stats.Failures),
		number("policy_overrides", s.Overrides.Len()),
		{"policy_overrides_hash", strconv.FormatUint(s.Overrides.Digest(), 16)},
	}
	if stats.Err != nil {
		fields = append(fields, field{"policy_error", strconv.Quote(stats.Err.Error())})
	}
	return fields
}
