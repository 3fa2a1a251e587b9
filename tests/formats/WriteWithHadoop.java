import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.*;

/** Writes, into the working directory, the files that test_hadoops_files.py reads. */
public class WriteWithHadoop {
  static final Configuration conf = new Configuration();

  static Writer open(String name, Class<?> key, Class<?> value, Writer.Option compression) throws Exception {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("made by"), new Text("a test"));
    return SequenceFile.createWriter(conf, Writer.file(new Path(name)), Writer.keyClass(key),
        Writer.valueClass(value), Writer.metadata(metadata), Writer.syncInterval(500), compression);
  }

  static void one(String name, Writable key, Writable value) throws Exception {
    try (Writer out = open(name, key.getClass(), value.getClass(), Writer.compression(CompressionType.NONE))) {
      out.append(key, value);
    }
  }

  public static void main(String[] args) throws Exception {
    conf.setInt("io.seqfile.compress.blocksize", 2000);
    byte[] text = Files.readAllBytes(new java.io.File("text").toPath());
    CompressionCodecFactory codecs = new CompressionCodecFactory(conf);
    for (String name : new String[] {"default", "gzip", "bzip2", "snappy", "lz4"}) {
      CompressionCodec codec = codecs.getCodecByName(name);
      for (CompressionType type : CompressionType.values()) {
        Writer.Option how = Writer.compression(type, type == CompressionType.NONE ? null : codec);
        try (Writer out = open(name + "-" + type + ".seq", LongWritable.class, Text.class, how)) {
          for (int i = 0; i < 150; i++) out.append(new LongWritable(i), new Text("\u00e9".repeat(i % 90)));
        }
      }
      try (OutputStream out = codec.createOutputStream(new FileOutputStream("part" + codec.getDefaultExtension()))) {
        // A write that is larger than the codec's buffer makes a block of several pieces.
        out.write(text, 0, 1000);
        out.write(text, 1000, text.length - 1000);
      }
      codec.createOutputStream(new FileOutputStream("empty" + codec.getDefaultExtension())).close();
    }
    open("empty.seq", Text.class, Text.class, Writer.compression(CompressionType.BLOCK)).close();
    one("1.one", new IntWritable(-7), new DoubleWritable(0.1));
    one("2.one", NullWritable.get(), new BytesWritable(new byte[] {0, -1}));
    one("3.one", new VLongWritable(-5000000000L), new BooleanWritable(true));
    one("4.one", new VIntWritable(300), new FloatWritable(1.5f));
    one("5.one", new ShortWritable((short) -2), new MD5Hash(new byte[16]));
  }
}
