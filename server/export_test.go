package server

// FillBuffers takes the whole budget that connections share, as other clients
// might, until release is called.
func (s *Server) FillBuffers() (release func()) {
	s.buffers.used.Add(maxBuffered)
	return func() { s.buffers.give(maxBuffered) }
}
