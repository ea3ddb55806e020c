package server

// NodeInfo is one node's INFO, or why it could not be had.
type NodeInfo struct {
	Addr, Info string
	Err        error
}

// nodeInfos asks every member, this one first.
func (x *executor) nodeInfos() []NodeInfo {
	s := x.server
	if s.Cluster == nil {
		return []NodeInfo{{Addr: s.address(), Info: s.info(nil)}}
	}
	defer x.out.UseRESP3(x.out.RESP3())
	x.out.UseRESP3(false) // so that INFO comes as a plain string
	routes, errands := x.courier.broadcast(forwardTimeout, "INFO")
	infos := make([]NodeInfo, len(errands))
	for i := range errands {
		value, err := errands[i].value()
		infos[i] = NodeInfo{routes.Members[i].Addr, string(value.Data), err}
	}
	return infos
}

func nodeStatus(x *executor) error {
	infos := x.nodeInfos()
	x.out.Map(len(infos))
	for _, node := range infos {
		if node.Err != nil {
			node.Info = formatFields([]field{{"error", node.Err.Error()}})
		}
		x.textField(node.Addr, node.Info)
	}
	return nil
}
