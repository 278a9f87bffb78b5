"""The compiler: specs in, a generated package and reviews of it out."""
