//! Agents of the Agent Client Protocol: the real ones against a scripted model, and scripted ones.

mod real;
mod scripted;
