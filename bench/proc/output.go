package proc

// Output returns what the server printed. It may be called only after Close.
func (s *Server) Output() string { return s.output.String() }
