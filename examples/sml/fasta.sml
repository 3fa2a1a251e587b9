(* A custom reader and writer: the share of G and C in each sequence of a FASTA file. A record there
   is a line ">NAME" and all the lines up to the next such line.

     mloop run fasta.sml genes.fasta *)

(* Reads up to the next header, or the end of the file, and returns the lines before it. *)
fun readBases lines =
  let
    val start = Reader.getOffsetNow ()
    val line = Reader.readLine ()
  in
    if Reader.getBytes_read () = 0 orelse String.isPrefix ">" line
    then (Reader.seekHdfs start; concat (rev lines))
    else readBases (line :: lines)
  end

(* A record belongs to the split in which its header starts. *)
fun setUpReader () =
  ( if Reader.getOffset () = 0 then ()
    else (Reader.seekHdfs (Reader.getOffset () - 1); ignore (Reader.readLine ()))
  ; readBases []
  )

fun mloop_read () =
  Reader.getOffsetNow () < Reader.getOffset () + Reader.length ()
  andalso
    (case Reader.readLine () of
       "" => false
     | header => (setKeyValue (Reader.get (), String.extract (header, 1, NONE), readBases []); true))

val useReader = true

fun mloop_map (name, bases) =
  let val strong = CharVector.foldl (fn (c, n) => if Char.contains "GCgc" c then n + 1 else n) 0 bases
  in MapContext.emit (name, Int.toString (100 * strong div Int.max (size bases, 1)))
  end

fun mloop_write (name, percent) = Writer.emit (name, percent ^ "% GC")

val useWriter = true
